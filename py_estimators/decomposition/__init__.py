"""Principal components, their rotation, and the ψ metric."""
