# HalfCheetah under the constraint of Haritz and Liebig (2023): the angle at which it has fallen.
extends: tilt
constraints:
  fall: {signal: pitch, min: -1, max: 1, limit: 0.02}
