"""Augmentations as functions of arrays and a random generator, and the test pipeline's registry transforms."""
