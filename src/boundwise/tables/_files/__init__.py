"""Tables in files, read and written block by block."""
