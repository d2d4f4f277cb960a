"""Tasks whose whole kernel matrix is at hand, each solved to the end inside one compiled call."""
