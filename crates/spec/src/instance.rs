//! What an EC2 instance type's name tells about it, without asking AWS.

/// A processor architecture.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Default,
    serde::Deserialize,
    serde::Serialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    /// Intel or AMD.
    #[default]
    X86_64,
    /// Graviton.
    Arm64,
}

/// Hardware that needs its own AMI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Accelerator {
    /// A GPU.
    Nvidia,
    /// Inferentia or Trainium.
    Neuron,
}

/// Splits `m7gd.large` into the series `m` and the options `gd`.
fn series_and_options(instance_type: &str) -> (&str, &str) {
    let family = instance_type.split(['.', '-']).next().unwrap_or_default();
    let (series, rest) = family.split_at(family.find(|c: char| c.is_ascii_digit()).unwrap_or(family.len()));
    (series, rest.trim_start_matches(|c: char| c.is_ascii_digit()))
}

impl Architecture {
    /// Graviton types have a `g` right after the generation. `a1` predates that rule, and `-gb` marks NVIDIA Grace.
    pub fn of(instance_type: &str) -> Self {
        let (_, options) = series_and_options(instance_type);
        let is_arm = options.starts_with('g') || instance_type.starts_with("a1.") || instance_type.contains("-gb");
        if is_arm { Self::Arm64 } else { Self::X86_64 }
    }

    /// As EC2 spells it.
    pub fn as_ec2(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Arm64 => "arm64",
        }
    }

    /// The spelling inside an EKS AMI type.
    pub fn as_aws(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Arm64 => "ARM_64",
        }
    }
}

impl Accelerator {
    /// Judges by the name of the type; `None` if it has none that an AMI caters for.
    pub fn of(instance_type: &str) -> Option<Self> {
        match series_and_options(instance_type) {
            // g4ad has AMD graphics.
            ("g", "ad") => None,
            ("g" | "gr" | "p", _) => Some(Self::Nvidia),
            ("inf" | "trn", _) => Some(Self::Neuron),
            _ => None,
        }
    }
}
