"""The minimum regularized covariance determinant estimator."""
