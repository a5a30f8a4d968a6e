"""One module for each kind of run, with the uploading, polling and reading that they share."""
