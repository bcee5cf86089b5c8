"""One module or package for each client and framework. They translate, and never decide."""
