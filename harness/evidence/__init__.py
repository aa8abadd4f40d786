"""What the judge may weigh besides R's answer: an answer's own soundness, known differences and equivalent problems."""
