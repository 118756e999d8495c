"""A server for SPAMD, the protocol of SpamAssassin's daemon."""
