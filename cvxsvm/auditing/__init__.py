"""Judging an answer from elsewhere: reading it, the problem that it answers, and why it is not optimal."""
