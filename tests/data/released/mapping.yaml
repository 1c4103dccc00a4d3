time: {column: time_s, unit: s}
p: {column: p_rad_s, unit: rad/s, offset: 0.01}
rudder: {column: rudder_rad, unit: rad, sign: -1}
beta: null
