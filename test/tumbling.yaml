# A run that soon breaks a hard limit, again and again.
policy: cpo
sigma: 0.5
lockstep: true
safety:
  hard_limits: [{signal: pitch, min: -0.45, max: 0.45}]
