"""Live mail: the pipe filter, the SPAMD server and the IMAP sweep."""
