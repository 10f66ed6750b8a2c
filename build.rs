fn main() {
    // sqlx embeds the migrations, and would not notice a new file.
    println!("cargo::rerun-if-changed=migrations");
}
