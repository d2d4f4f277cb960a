"""Reading and writing: data files, problem files and models."""
