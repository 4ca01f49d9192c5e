fn main() {
    // The migrations are embedded, and a new file there changes no Rust source.
    println!("cargo:rerun-if-changed=../../migrations");
}
