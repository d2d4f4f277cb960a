"""The native engine. ``engine`` drives it, and the verifier judges each of its answers."""
