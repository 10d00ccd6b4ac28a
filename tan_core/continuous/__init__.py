"""Numbers without bins: conditional Gaussian attributes (Lauritzen and Wermuth 1989).

Given the class, such an attribute is normal. It may have one more parent: a discrete attribute,
whose level picks its mean and variance, or a Gaussian one, on which its mean depends linearly.
"""
