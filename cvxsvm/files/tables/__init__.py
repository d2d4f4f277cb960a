"""Tables as people save them. Libraries decode and split; this package says where the table starts and what it means."""
