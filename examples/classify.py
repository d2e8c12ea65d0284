"""Prints the scores that a classifier gives a grey image. Build the library with `--name model`, and then:

PYTHONPATH=out python3 classify.py
"""

import model
import numpy as np

image = np.full(model.manifest["inputs"][0]["shape"], 0.5, np.float32)
with model.Session() as session:
    (scores,) = session.run(image)
print(*scores.ravel(), sep="\n")
