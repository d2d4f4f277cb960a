"""Choosing C, or ν, and γ by cross-validation."""
