//! Compiled systems that are kept, so that a model is differentiated once however often it is run or fitted.

use std::sync::Arc;

use super::{Drive, System};
use crate::base::Recent;
use crate::language::Model;

/// Enough for a program that fits a model and predicts with it, or takes two in turn.
const MOST_KEPT: usize = 4;

/// The systems that were last compiled. Its clones share them.
#[derive(Clone, Default)]
pub struct Systems(Recent<System, MOST_KEPT>);

impl std::fmt::Debug for Systems {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Systems")
    }
}

impl Systems {
    /// The system for these drives alone: an input that is the same constant in all of them is folded into the equations.
    pub fn get<'d>(&self, model: &Arc<Model>, drives: impl IntoIterator<Item = &'d Drive>) -> Arc<System> {
        let constants =
            |drive: &Drive| -> Vec<_> { drive.inputs.iter().map(|own| (own.len() == 1).then(|| own[0])).collect() };
        let agreed = |a: Vec<Option<f64>>, b: Vec<_>| a.into_iter().zip(b).map(|(a, b)| a.filter(|_| a == b)).collect();
        let constants = drives.into_iter().map(constants).reduce(agreed).unwrap_or_default();
        let mut kept = self.0.all().into_iter().rev();
        kept.find(|own| own.constants == constants && compile_alike(&own.model, model)).unwrap_or_else(|| {
            let system = Arc::new(System::compile(model, constants, false));
            self.0.keep(Arc::clone(&system));
            system
        })
    }
}

/// Whether two models differ only in values that a run is given. Of those, a system knows just the parameters' signs.
fn compile_alike(old: &Arc<Model>, new: &Arc<Model>) -> bool {
    let signs = |model: &Model| Vec::from_iter(model.parameters.iter().map(|own| own.value.partial_cmp(&0.0)));
    let with_old_values = || {
        let mut new = Model::clone(new);
        let parameters = new.parameters.iter_mut().zip(&old.parameters);
        parameters
            .chain(new.fixed_parameters.iter_mut().zip(&old.fixed_parameters))
            .for_each(|(new, old)| new.value = old.value);
        new.inputs.iter_mut().zip(&old.inputs).for_each(|(new, old)| new.set = old.set);
        new
    };
    Arc::ptr_eq(old, new) || (old.graph == new.graph && signs(old) == signs(new) && with_old_values() == **old)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Source;
    use crate::language::{Options, compile};

    #[test]
    fn a_system_serves_again_unless_its_equations_or_a_sign_have_changed() {
        let systems = Systems::default();
        let get = |rate: &str, k: f64, u: &[f64]| {
            let text = format!("model M parameter Real k = 1; input Real u; Real x; equation der(x) = {rate}; end M;");
            let options = Options { free: vec!["k".into()], ..Options::default() };
            let mut model = compile(Arc::new(Source { name: "m".into(), text }), &options).unwrap();
            model.parameters[0].value = k;
            systems.get(&Arc::new(model), [&Drive { inputs: vec![u.into()], ..Drive::default() }])
        };
        let first = get("u - k*x", 1.0, &[0.0, 1.0]);
        assert!(!Arc::ptr_eq(&first, &get("u + k*x", 1.0, &[0.0, 1.0])));
        assert!(!Arc::ptr_eq(&first, &get("u - k*x", -1.0, &[0.0, 1.0])));
        assert!(!Arc::ptr_eq(&first, &get("u - k*x", 1.0, &[2.0])));
        assert!(Arc::ptr_eq(&first, &get("u - k*x", 3.0, &[5.0, 4.0, 3.0])));
    }
}
