"""Ways to solve a task. Each returns a Run, whose certificate the verifier made."""
