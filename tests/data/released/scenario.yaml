format: 1
aircraft: twin.yaml
start: {airspeed: 50, altitude: 1000, heading_deg: 20}
duration: 8
pilot: autopilot
targets: [{time: 2, altitude: 1010}]
excitation: multisine
wind: {steady: [0, 5, 0], gusts: [{time: 1, peak: [0, 0, 2], rise: 1}]}
sensors: {rate: 20, gyro: {bias: [0.01, 0, 0]}}
seed: 3
events:
  - {time: 8, type: control_failure, surface: rudder, mode: jam}
