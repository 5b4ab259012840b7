"""Other people's masks: which pixels are the object, decided once for a whole set or method."""
