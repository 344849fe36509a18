pub fn parse(data: &[u8]) -> usize {
    if data.first() == Some(&b'a') {
        return 1;
    }
    if data.starts_with(b"boom") {
        return data[data.len() + 1] as usize;
    }
    is_set(data.len()) + is_set(1u8)
}

fn is_set<T: Default + PartialEq>(value: T) -> usize {
    usize::from(value != T::default())
}

pub fn unused() -> usize {
    7
}
