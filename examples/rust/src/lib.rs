//! Reads durations such as `2h30m`, with a bug for `branchflip run` to find.

#[derive(Debug, PartialEq)]
pub enum Error {
    NotText,
    NoNumber,
    NoUnit,
    UnknownUnit,
}

/// Returns the number of seconds.
pub fn parse(data: &[u8]) -> Result<u64, Error> {
    let mut rest = std::str::from_utf8(data).map_err(|_| Error::NotText)?.trim();
    let mut total: u64 = 0;
    while !rest.is_empty() {
        let (count, tail) = number(rest)?;
        let letters = tail.find(|c: char| c.is_ascii_digit()).unwrap_or(tail.len());
        let (unit, tail) = tail.split_at(letters);
        total = total.saturating_add(seconds(count, unit)?);
        rest = tail;
    }
    Ok(total)
}

fn number(text: &str) -> Result<(u64, &str), Error> {
    let digits = text.find(|c: char| !c.is_ascii_digit()).ok_or(Error::NoUnit)?;
    let (count, tail) = text.split_at(digits);
    Ok((count.parse().map_err(|_| Error::NoNumber)?, tail))
}

fn seconds(count: u64, unit: &str) -> Result<u64, Error> {
    Ok(match unit {
        "s" => count,
        "m" => count.saturating_mul(60),
        "h" => count.saturating_mul(3600),
        "/h" => 3600 / count, // the bug: nothing happens 0 times an hour
        _ => return Err(Error::UnknownUnit),
    })
}
