"""Semismooth Newton steps on explicit features."""
