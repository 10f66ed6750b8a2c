//! The product as its users meet it: the real binary, over HTTP, on both databases.

#[macro_use]
mod support;

mod access;
mod browser;
mod corpus;
mod divergence;
mod drafts;
mod kernels;
mod layers;
mod matrix;
mod numpy;
mod pages;
mod selection;
mod storage;
mod upload;
