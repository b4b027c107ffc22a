"""MuJoCo's step for trees of rigid bodies in three dimensions. A model's numbers are data, so robots share the code."""
