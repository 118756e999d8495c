"""What a folder's name, the user's word and a message's flags say about its label."""
