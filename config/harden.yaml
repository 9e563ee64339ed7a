# The second stage of the shipped feat_plus.onnx: a FEAT transfer under heavy noise, in which a robot that
# falls lies there and runs up cost, as it does in use.
method: feat_plus
steps: 3e6
aim: 2.5
leash: 10
sigma: [0.1, 0.5]
gain_error: [0, 0.03]
offset_error: [0, 0.01]
dropout: [0, 0.02]
delay: [0, 0.012]
mass: [0.9, 1.25]
friction: [0.8, 1.2]
strength: [0.9, 1.1]
