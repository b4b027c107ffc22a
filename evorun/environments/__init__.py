"""Making, seeding and checking Gymnasium environments."""
