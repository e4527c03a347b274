"""Space files: what is searched, and how the data is read and split."""
