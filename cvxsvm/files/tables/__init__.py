"""Tables as people save them. Libraries decode and split; this package says what the cells mean."""
