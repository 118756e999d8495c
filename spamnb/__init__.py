"""A Naive Bayes spam filter."""
