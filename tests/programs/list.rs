//! Grows a vector, and then fills a grid through a trait.
struct Grid<T>(Vec<T>);

trait Fill {
    fn fill_up(&mut self);
}

impl Fill for Grid<u8> {
    #[inline(never)]
    fn fill_up(&mut self) {
        for i in (0..self.0.len()).step_by(4096) {
            unsafe { std::ptr::write_volatile(&mut self.0[i], 1) };
        }
    }
}

#[inline(never)]
fn build_list() -> Vec<u64> {
    let mut list = Vec::new();
    for i in 0..300_000 {
        list.push(i); // the growing site
    }
    list
}

fn main() {
    let list = build_list();
    Grid(vec![0u8; list.len() * 5]).fill_up(); // the zeroed site
}
