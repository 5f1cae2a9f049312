//! Statistics, and tables in Markdown.

/// By nearest rank, so always one of the values.
pub fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100).max(1) - 1]
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 50)
}

pub fn heading(text: &str) {
    println!("### {text}\n");
}

/// Cells are separated by ` | `.
pub fn table(header: &str, rows: impl IntoIterator<Item = String>) {
    println!("| {header} |\n|{}", " --- |".repeat(header.split('|').count()));
    for row in rows {
        println!("| {row} |");
    }
    println!();
}

/// Each is a name and what was measured.
pub fn figures(figures: &[(&str, String)]) {
    table("Figure | Measured", figures.iter().map(|(name, measured)| format!("{name} | {measured}")));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank() {
        assert_eq!(percentile((1..=100).rev().map(f64::from), 99), 99.0);
        assert_eq!(percentile([1.0, 9.0], 99), 9.0);
        assert_eq!(median([5.0, 1.0, 9.0, 2.0, 3.0]), 3.0);
        assert_eq!(median([4.0]), 4.0);
    }
}
