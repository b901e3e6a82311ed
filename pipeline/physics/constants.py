"""Physical constants in cgs units (CODATA 2018, IAU 2015)."""

BOLTZMANN = 1.380649e-16
PROTON_MASS = 1.67262192369e-24
ELECTRON_VOLT = 1.602176634e-12
GRAVITY = 6.6743e-8
LIGHT_SPEED = 2.99792458e10
KM = 1e5
MPC = 3.0856775814913673e24
KPC = MPC / 1e3

CMB_TEMPERATURE_K = 2.7255

#: Helium mass fraction in the reionization table and in u0.
HELIUM_FRACTION = 0.2453

#: Hydrogen mass fraction of the gas in snapshots; MP-Gadget fixes it at compile time.
GAS_HYDROGEN_FRACTION = 0.76
