use std::io::Read;

fn kind(text: &[u8]) -> Option<u8> {
    match *text.get(1)? {
        b'Y' => Some(1),
        _ => Some(2),
    }
}

fn main() {
    let mut text = Vec::new();
    std::io::stdin().read_to_end(&mut text).unwrap();
    println!("{:?}", kind(&text));
}
