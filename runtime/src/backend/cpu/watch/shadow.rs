//! Memory beside each scalar that a check watches. It comes a page at a time, and the oldest pages go when it is full.

use std::collections::VecDeque;

use crate::MOST_SHADOW_BYTES;

const PAGE_CELLS: usize = 1024;

type Page<C> = Box<[C; PAGE_CELLS]>;

pub struct Shadow<C> {
    tables: Vec<Vec<Option<Page<C>>>>,
    /// Each page's table and number, the oldest first.
    ages: VecDeque<(usize, usize)>,
    most_pages: usize,
    pub has_forgotten: bool,
}

impl<C: Copy + Default> Shadow<C> {
    pub fn new(tables: usize) -> Shadow<C> {
        let most_pages = MOST_SHADOW_BYTES / size_of::<[C; PAGE_CELLS]>();
        Shadow { tables: vec![vec![]; tables], ages: VecDeque::new(), most_pages, has_forgotten: false }
    }

    pub fn get(&self, table: usize, cell: usize) -> Option<&C> {
        Some(&self.tables[table].get(cell / PAGE_CELLS)?.as_ref()?[cell % PAGE_CELLS])
    }

    pub fn entry(&mut self, table: usize, cell: usize) -> &mut C {
        let number = cell / PAGE_CELLS;
        if self.get(table, cell).is_none() {
            self.make_room(table, number);
        }
        &mut self.tables[table][number].get_or_insert_with(|| Box::new([C::default(); _]))[cell % PAGE_CELLS]
    }

    #[cold]
    fn make_room(&mut self, table: usize, number: usize) {
        if self.tables[table].len() <= number {
            self.tables[table].resize(number + 1, None);
        }
        self.ages.push_back((table, number));
        if self.ages.len() > self.most_pages
            && let Some((table, oldest)) = self.ages.pop_front()
        {
            (self.tables[table][oldest], self.has_forgotten) = (None, true);
        }
    }
}
