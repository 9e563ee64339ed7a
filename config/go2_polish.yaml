# Small steps from large batches, which settle a Go2's tracking. Half the robots stay under the pushes of its training.
steps: 2711552
batch: 8192
delta: 0.007
beta: inf
feedback: 0
keep_source: false
sigma: [0, 0.4]
delay: [0, 0.022]
payload: [0, 4]
friction: [0.4, 1.1]
joint_friction: [0, 0.4]
judged_under: {sigma: 0.2, joint_friction: 0.2}
