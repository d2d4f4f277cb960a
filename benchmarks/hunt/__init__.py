"""The parts of the hunt for a false verdict. They use only what the manual offers to users."""
