"""`corrigo compare`: build, train and test several recipes alike, and say which is best."""
