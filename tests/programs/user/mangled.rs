//! A function whose symbol is mangled, in either of Rust's schemes.
mod shop {
    #[inline(never)]
    pub fn total(price: u64, count: u64) -> u64 {
        price * count
    }
}

fn main() {
    let count = std::env::args().count() as u64;
    println!("{}", shop::total(count + 6, count + 2));
}
