"""The active-set method, which ends with exact zeros and bounds."""
