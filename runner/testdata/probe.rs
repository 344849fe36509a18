// Does what its input says, as in "read /a/file", and says on stderr whether that worked.
use std::{env, fs, net, process, thread};

fn obey(verb: &str, object: &str) -> bool {
    match verb {
        "read" => fs::read(object).is_ok(),
        "write" => fs::write(object, "changed").is_ok(),
        "connect" => net::TcpStream::connect(object).is_ok(),
        "exec" => process::Command::new(object).status().is_ok(),
        "env" => env::var_os(object).is_some(),
        "thread" => thread::scope(|scope| scope.spawn(|| obey("read", object)).join().unwrap()),
        "spin" => loop { std::hint::spin_loop() },
        "memory" => loop { std::hint::black_box(vec![1u8; 1 << 20].leak()); },
        _ => panic!("what?"),
    }
}

#[no_mangle]
pub extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    let input = String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(data, size) });
    if let Some((verb, object)) = input.split_once(' ') {
        eprint!("{}", if obey(verb, object) { "done" } else { "refused" });
    }
    0
}

fn main() {
    let input = fs::read(env::args().nth(1).unwrap()).unwrap();
    std::hint::black_box(LLVMFuzzerTestOneInput as extern "C" fn(_, _) -> _)(input.as_ptr(), input.len());
}
