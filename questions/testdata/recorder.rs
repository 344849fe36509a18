// The start of a program whose decisions are made by its input, and which writes each to stderr as "ID=VALUE ".
// The input's first byte says how often a step panics, and whether that aborts.
#![allow(warnings)]
use std::future::Future;
use std::io::Write;
use std::panic::catch_unwind;
use std::pin::{pin, Pin};
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

static INPUT: Mutex<(u8, Vec<u8>)> = Mutex::new((0, Vec::new()));

fn step() -> u8 {
    let (mode, next) = {
        let mut input = INPUT.lock().unwrap();
        (input.0, input.1.pop())
    };
    if !std::thread::panicking() && next.is_none_or(|byte| byte / 4 < mode % 8) {
        panic!();
    }
    next.unwrap_or(0) % 4
}

fn record(id: u32, value: u8) -> u8 {
    std::io::stderr().write_all(format!("{id}={value} ").as_bytes()).unwrap();
    value
}

fn t(id: u32) -> bool { record(id, step() % 2) == 1 }
fn m(id: u32) -> u8 { record(id, step()) }
fn s(id: u32) -> &'static str { ["a", "b", "cc", ""][m(id) as usize] }
fn o(id: u32) -> Option<u8> { (record(id, step().min(1)) == 1).then_some(0) }
fn range(id: u32) -> std::ops::Range<u8> { 0..record(id, step() % 3) }

struct Dropped(fn() -> Option<u8>);
impl Drop for Dropped {
    fn drop(&mut self) { self.0(); }
}

struct Pause;
impl Future for Pause {
    type Output = ();
    fn poll(self: Pin<&mut Self>, _: &mut Context) -> Poll<()> { if step() < 2 { Poll::Ready(()) } else { Poll::Pending } }
}

// It may give up on a future that is suspended.
fn drive(future: impl Future) {
    let mut future = pin!(future);
    while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() && step() > 0 {}
}

#[no_mangle]
pub extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    if let [mode, which, rest @ ..] = unsafe { std::slice::from_raw_parts(data, size) } {
        *INPUT.lock().unwrap() = (*mode, rest.to_vec());
        let aborts = *mode >= 128;
        std::panic::set_hook(Box::new(move |_| {
            record(0, 0);
            if aborts { std::process::abort() }
        }));
        catch_unwind(FUNCTIONS[*which as usize % FUNCTIONS.len()]);
    }
    0
}

fn main() { std::hint::black_box(LLVMFuzzerTestOneInput as usize); }
