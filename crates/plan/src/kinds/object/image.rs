//! Image references.

/// The tag, the digest or both: what stays the same when an image moves to another registry.
pub fn version(image: &str) -> Option<&str> {
    let name = image.rsplit('/').next()?;
    name.find([':', '@']).map(|at| &name[at..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registrys_port_is_no_version_and_a_digest_hides_no_tag() {
        assert_eq!(version("mirror:5000/ebs/driver"), None);
        assert_eq!(version("mirror:5000/driver:v1"), version("ecr/driver:v1"));
        assert_ne!(version("driver:v1@sha256:ab"), version("driver:v2@sha256:ab"));
    }
}
