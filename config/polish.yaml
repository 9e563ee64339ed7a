# The last stage of the shipped feat_plus.onnx: small steps that trade some return for fewer falls.
method: feat_plus
steps: 6e6
batch: 16384
envs: 256
fisher_samples: 2048
aim: 1.25
end_on_fall: true
fall_cost: 200
delta: 0.004
beta: 3000
sigma: [0.15, 0.55]
gain_error: [0, 0.03]
offset_error: [0, 0.01]
dropout: [0, 0.02]
delay: [0, 0.016]
mass: [0.9, 1.2]
friction: [0.8, 1.2]
strength: [0.9, 1.1]
