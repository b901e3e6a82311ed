"""The settings of MP-GenIC and MP-Gadget that the built-in solver implements.

Every setting is implemented, or held to one value, or has no bearing on the physics. Any other
name is refused, so that a setting of a later MP-Gadget cannot be passed over.
"""

import math
import re
from collections.abc import Mapping

from ...common.errors import InputError
from ..paramfile import ParamFile

_CURE = "or use the mp-gadget engine."

_BOTH_FIXED = {
    **dict.fromkeys(["Omega_fld", "wa_fld", "Omega_ur", "CLASS_Radiation"], 0),
    **dict.fromkeys(["MNue", "MNum", "MNut"], 0),
    "w0_fld": -1,
    "CMBTemperature": 2.7255,
}
_GENIC_FIXED = {
    **dict.fromkeys(["NgridNu", "MWDM_therm", "MakeGlassCDM", "PrePosGridCenter"], 0),
    "WhichSpectrum": 2,
    "UnitVelocity_in_cm_per_s": 1e5,
    "UnitLength_in_cm": 3.085678e21,
    "UnitMass_in_g": 1.989e43,
}
_GADGET_FIXED = {
    **dict.fromkeys(["MassiveNuLinRespOn", "HybridNeutrinosOn", "LightconeOn"], 0),
    "TreeGravOn": 1,
    "SnapshotFileBase": "PART",
    "FOFFileBase": "PIG",
    "FOFPrimaryLinkTypes": 2,
    "FOFSecondaryLinkTypes": 49,
}
_GAS_FIXED = {
    **dict.fromkeys(["BlackHoleOn", "WindOn", "MetalReturnOn", "DensityIndependentSphOn"], 0),
    **dict.fromkeys(["QSOLightupOn", "ExcursionSetReionOn", "HIReionTemp"], 0),
    **dict.fromkeys(["MinGasHsmlFractional", "CritPhysDensity"], 0),
    **dict.fromkeys(["HydroOn", "DensityOn", "DensityResolutionEta", "HydrogenHeatAmp"], 1),
    **dict.fromkeys(["PhotoIonizeFactor", "PhotoIonizationOn"], 1),
    "UVRedshiftThreshold": -1,
    "MaxGasVel": 3e5,
    "DensityKernelType": "cubic",
    "CoolingRates": "Sherwood",
    "RecombRates": "Verner96",
}
_STARS_FIXED = {"QuickLymanAlphaProbability": 1, "StarformationCriterion": "density"}

#: MP-Gadget's defaults, where they are not the value that the solver needs.
_OTHER_DEFAULTS = {
    **dict.fromkeys(["BlackHoleOn", "MetalReturnOn", "DensityIndependentSphOn"], "1"),
    "QuickLymanAlphaProbability": "0",
    "DensityKernelType": "quintic",
}

_BOTH_FREE = """
    OutputDir Omega0 OmegaBaryon OmegaLambda HubbleParam RadiationOn
    Nmesh MaxMemSizePerNode ShowBacktrace NumWriters
"""
_GENIC_FREE = """
    FileBase BoxSize Ngrid NgridGas Redshift Seed ProduceGas MakeGlassGas UnitaryAmplitude
    InvertPhase FileWithInputSpectrum FileWithTransferFunction DifferentTransferFunctions
    ScaleDepVelocity Sigma8 InputPowerRedshift
    UsePeculiarVelocity SavePrePos NumPartPerFile Max_nuvel Primordial.*
"""
# By paragraph: implemented; output, memory and MP-Gadget's own integrator; models that are off.
_GADGET_FREE = """
    InitCondFile OutputList TimeMax GravitySoftening TreeCoolFile CoolingOn StarformationOn
    InitGasTemp MinGasTemp SelfShieldingOn HeliumHeat(On|Amp|Exp|Thresh) ArtBulkViscConst
    CritOverDensity QuickLymanAlphaTempThresh SnapshotWithFOF FOFHalo(LinkingLength|MinLength)
    FOFSaveParticles

    Output(Potential|Timebins|HeliumFractions|DebugFields|EnergyDebug) EnergyFile CpuFile
    TimeLimitCPU AutoSnapshotTime BytesPerFile MinNumWriters WritersPerFile .*AggregatedIO.*
    .*Domain.* .*AllocFactor SlotsIncreaseFactor ImportBufferBoost ParticlesAlwaysSorted
    RandomParticleOffset RandomSeed ErrTol.* .*OpeningAngle TreeRcut TreeUseBH Asmth CourantFac
    ShortRangeForceWindowType SplitGravityTimestepsOn M(ax|in)SizeTimestep ForceEqualTimesteps
    MaxRMSDisplacementFac MaxNumNgbDeviation FastParticleType PairwiseActiveFraction
    GravitySofteningGas HydroCostFactor

    .*Wind.* .*BlackHole.* BH.* SeedBHDynMass .*ForNewSeed TimeBetweenSeedingSearch MergeGravBound
    Metals.* QSO.* Reion.* DensityContrastLimit Vcrit NuPartTime
"""


def check_supported(genic: ParamFile, gadget: ParamFile) -> None:
    """Raise InputError for the first setting that changes the physics and is not implemented."""
    has_gas = bool(genic.number("ProduceGas", 0))
    _check_names(genic, {**_BOTH_FIXED, **_GENIC_FIXED}, _GENIC_FREE)
    _check_names(
        gadget, {**_BOTH_FIXED, **_GADGET_FIXED, **_GAS_FIXED, **_STARS_FIXED}, _GADGET_FREE
    )
    _require(genic, _BOTH_FIXED)
    _require(gadget, {**_BOTH_FIXED, **_GADGET_FIXED})
    omega_m = genic.number("Omega0")
    for file in genic, gadget:
        if not abs(file.number("OmegaLambda", 1 - omega_m) + omega_m - 1) <= 1e-3:
            _require(file, {"OmegaLambda": round(1 - omega_m, 8)})
    shared = ("Omega0", "OmegaBaryon", "HubbleParam")
    _require(gadget, {name: genic.number(name) for name in shared})
    if has_gas:
        _require(gadget, _GAS_FIXED)
        if gadget.number("StarformationOn"):
            _require(gadget, _STARS_FIXED)
    if not (initial := gadget.file("InitCondFile")).exists():
        made = genic.file("OutputDir") / genic.text("FileBase", "IC")
        if initial.resolve() != made.resolve():
            raise InputError(
                f"{gadget.path}: InitCondFile is {initial}, which does not exist and is not what "
                f"{genic.path.name} makes, {made}. Correct one of them."
            )
        _require(genic, _GENIC_FIXED)
        if has_gas and genic.number("MakeGlassGas", 0) > 0:
            _require(genic, {"MakeGlassGas": 0})
        if has_gas and genic.number("NgridGas", -1) >= 0:
            _require(genic, {"NgridGas": int(genic.number("Ngrid"))})


def _check_names(file: ParamFile, fixed: Mapping[str, object], free: str) -> None:
    known = re.compile("|".join([*fixed, *_BOTH_FREE.split(), *free.split()]), re.IGNORECASE)
    for name, value in file.values.items():
        if not known.fullmatch(name):
            raise InputError(
                f"{file.path}: the built-in solver does not implement {name} = {value}. "
                f"Remove it, {_CURE}"
            )


def _require(file: ParamFile, fixed: Mapping[str, object]) -> None:
    for name, needed in fixed.items():
        found = file.text(name, _OTHER_DEFAULTS.get(name, str(needed)))
        if isinstance(needed, int | float):
            agrees = math.isclose(
                ParamFile(file.path, {name: found}).number(name), needed, rel_tol=1e-5
            )
        else:
            agrees = found.casefold() == str(needed).casefold()
        if not agrees:
            default = "" if file.text(name, "") else " (the default)"
            raise InputError(
                f"{file.path}: the built-in solver does not implement {name} = {found}{default}. "
                f"Set it to {needed}, {_CURE}"
            )
