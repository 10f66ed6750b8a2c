//! The product as its users meet it: the real binary, over HTTP, on both databases.

#[macro_use]
mod support;

mod access;
mod browser;
mod command;
mod corpus;
mod divergence;
mod drafts;
mod explanations;
mod filing;
mod fleet;
mod gate;
mod kernels;
mod known_issues;
mod layers;
mod lost_failures;
mod matrix;
mod pages;
mod real_tools;
mod selection;
mod storage;
mod upload;
mod vacuous;
