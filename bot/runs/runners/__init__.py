"""One module for each kind of run, with the uploading and reading that they share."""
