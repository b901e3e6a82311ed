"""Background, linear power, dark matter models, ionization and heating."""
