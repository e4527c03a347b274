"""From files to the sample table and the pixel store."""
