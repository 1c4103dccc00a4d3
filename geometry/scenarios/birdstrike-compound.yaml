description: A bird takes a fifth of the right mid wing, and 70 % of the thrust
aircraft: f16
start: {airspeed: 150, altitude: 3000}
duration: 20
events:
  - {time: 5, type: section_loss, section: right_mid, loss_fraction: 0.2}
  - {time: 5, type: engine_failure, thrust_factor: 0.3}
