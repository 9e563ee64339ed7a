# The second stage of the shipped feat_plus.onnx: a long FEAT transfer under heavy noise, in which a robot that
# falls lies there and runs up cost, as it does in use. At the usual beta its margin would soon use up the limit.
method: feat_plus
steps: 34e6
batch: 16384
envs: 256
fisher_samples: 2048
aim: 1.4
beta: 3000
sigma: [0.1, 0.5]
gain_error: [0, 0.03]
offset_error: [0, 0.01]
dropout: [0, 0.02]
delay: [0, 0.022]
mass: [0.9, 1.25]
friction: [0.8, 1.2]
strength: [0.9, 1.1]
