//! JSON schemas for the words that analyses answer with.

use crate::analysis::fleet::{GapKind, Stage};
use crate::analysis::kernels::{self, Verdict};
use crate::analysis::matrix::CellStatus;
use crate::analysis::rows::Standing;
use crate::analysis::{comparison, difference, flakes, known, never_ran};
use crate::model::written_as;
use crate::web::viewing::Format;

written_as!(String: CellStatus);
written_as!(words: Format, GapKind, Stage, Standing, Verdict, kernels::Reason, never_ran::Reason);
written_as!(words: comparison::Kind, difference::Kind, flakes::Kind, known::State);
